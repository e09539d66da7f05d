"""toolsift's own loop, without async.

python builtin_loop.py MODEL "What is the status of order ord_1?"
"""

import sys

from shop import shop

from toolsift import SyncToolbox, chat_model


def main(model, request):
    with SyncToolbox(shop()) as toolbox:
        answer = toolbox.agent(chat_model(model)).run(request)
        print(answer.text if answer.ok else answer.detail)


if __name__ == "__main__":
    main(*sys.argv[1:])
