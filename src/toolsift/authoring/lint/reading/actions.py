"""The kind of action that a verb names."""

from collections.abc import Iterable
from functools import cache
from typing import Literal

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
