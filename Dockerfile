# The gateway on HTTP, with PostgreSQL, traces and the English search model. See docs/deployment.md.

FROM python:3.12-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /build
COPY pyproject.toml uv.lock ./
RUN python -m venv --without-pip /opt/toolsift \
    && uv export --quiet --frozen --no-hashes --no-default-groups --no-emit-project \
        --extra postgres --extra otel --output-file requirements.txt \
    && uv pip install --quiet --no-cache --compile-bytecode --python /opt/toolsift/bin/python \
        --requirements requirements.txt
COPY README.md LICENSE ./
COPY src src
RUN uv pip install --quiet --no-cache --compile-bytecode --python /opt/toolsift/bin/python --no-deps .
RUN HF_HOME=/opt/models /opt/toolsift/bin/python -c \
    "from toolsift.search.models import files; files.find_model(files.ENGLISH, print, print)"

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /var/lib/toolsift toolsift
COPY --from=build /opt/toolsift /opt/toolsift
COPY --from=build --chown=toolsift /opt/models /opt/models
ENV PATH=/opt/toolsift/bin:$PATH \
    HF_HOME=/opt/models \
    TOOLSIFT_HOME=/var/lib/toolsift \
    TOOLSIFT_CONFIG=/etc/toolsift/toolsift.yaml
USER 10001
WORKDIR /var/lib/toolsift
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=3s --start-period=90s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["toolsift"]
CMD ["serve", "--http", "0.0.0.0:8000", "--log-format", "json"]
