"""What verbs mean: the action that one names, the harm it may do, and its part in a workflow.

A verb in a tool's name has one action. A verb in a request may mean several, which
`data/english.txt` lists.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Literal

from toolsift.text.lexicon import entries, lines
from toolsift.text.words import terms

Action = Literal["get", "list", "search", "create", "update", "delete", "send", "run"]
READS: frozenset[Action] = frozenset({"get", "list", "search"})

VERBS: dict[Action, dict[str, str]] = {
    "get": {
        "en": "get read fetch fetches retrieve show view describe inspect return load",
        "pt": "obter obtem ler mostrar mostra exibir exibe retorna consultar consulta",
        "es": "obtener obtiene leer lee mostrar muestra devuelve consultar consulta",
    },
    "list": {"en": "list enumerate browse", "pt": "listar lista", "es": "listar lista enumera"},
    "search": {
        "en": "search searches find lookup look query queries locate",
        "pt": "buscar busca pesquisar pesquisa procurar procura encontrar encontra",
        "es": "buscar busca encontrar encuentra",
    },
    "create": {
        "en": "create add insert post register append",
        "pt": "criar cria adicionar adiciona cadastrar cadastra",
        "es": "crear crea anadir anade agregar agrega",
    },
    "update": {
        "en": "update edit modify modifies change patch put set rename replace write overwrite",
        "pt": "atualizar atualiza editar edita alterar altera",
        "es": "actualizar actualiza editar edita modificar modifica cambiar cambia",
    },
    "delete": {
        "en": "delete remove destroy drop purge erase wipe truncate terminate revoke cancel",
        "pt": "excluir exclui apagar apaga remover deletar deleta cancelar cancela",
        "es": "eliminar elimina borrar borra quitar cancelar cancela",
    },
    "send": {
        "en": "send publish upload",
        "pt": "enviar envia publicar",
        "es": "enviar envia publicar",
    },
    "run": {"en": "run execute exec", "pt": "executar executa", "es": "ejecutar ejecuta"},
}
READING_ACTIONS = frozenset({"get", "list", "search", "compute"})
"""Of the actions that a request may mean, those that change nothing."""

VERBS_BY_RISK: dict[Literal["read", "write", "destructive"], str] = {
    "destructive": "delete remove drop destroy purge erase wipe clear truncate reset revoke kill "
    "terminate cancel overwrite uninstall exec execute run eval evaluate detach",
    "write": "create add update set put post patch write edit insert append upload send save move "
    "rename merge push commit publish assign attach link reply start stop restart apply deploy "
    "install fork copy import toggle enable disable submit approve transition checkout pause "
    "restore rebase close mark refund pay",
    "read": "get list read search find fetch describe show view lookup retrieve count check "
    "status diff log inspect browse preview",
}

# How a server words a prerequisite: "save a plan", "list the plans".
MAKING_VERBS = """save create submit record store file upload attach provide supply add register
    configure set write generate prepare complete obtain request make persist draft put define
    initialize initialise establish produce log lodge fill finish specify enter select choose"""
READING_VERBS = "get list read show view fetch find search describe lookup check inspect query"


def action_of(word: str) -> Action | None:
    return _actions().get(word) or _actions().get(word.removesuffix("s"))


def first_action(words: Iterable[str]) -> Action | None:
    return next(filter(None, map(action_of, words)), None)


def named_actions(words: Iterable[str]) -> list[Action]:
    """The actions among the words of a name, where `updates` and `posts` are nouns."""
    return [action for word in words if (action := _actions().get(word))]


@cache
def _actions() -> dict[str, Action]:
    return {
        verb: action
        for action, languages in VERBS.items()
        for verbs in languages.values()
        for verb in verbs.split()
    }


@cache
def actions_by_stem() -> dict[str, frozenset[str]]:
    """The actions that each verb's stem may mean."""
    meant = defaultdict(set)
    for action, verbs in entries("actions"):
        for term in terms(verbs):
            meant[term].add(action)
    return {term: frozenset(found) for term, found in meant.items()}


def possible_actions(stems: list[str]) -> frozenset[str]:
    """What the first verb among these may mean."""
    known = actions_by_stem()
    return next((known[term] for term in stems if term in known), frozenset())


@cache
def request_verbs() -> frozenset[str]:
    listed = [words for _, words in entries("actions")] + lines("verbs")
    return frozenset(" ".join(listed).split())
