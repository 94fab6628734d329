"""Builds the JSON Schema of a campaign file. The docstring of each key is its description.

pydantic can read these docstrings itself, but only while it defines a class, so it would slow the
start of every command.
"""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from .schema import Campaign


def campaign_schema() -> dict[str, Any]:
    return Campaign.model_json_schema(schema_generator=_WithDocstrings)


class _WithDocstrings(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        document, model = super().model_schema(schema), schema["cls"]
        tables = [base for base in model.__mro__ if issubclass(base, BaseModel)][:-1]
        for table in reversed(tables):
            for name, text in _docstrings(table):
                document["properties"][table.model_fields[name].alias or name]["description"] = text
        return document


def _docstrings(table: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Yield each field that a class itself defines with a docstring, and that docstring."""
    (definition,) = ast.parse(inspect.getsource(table)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))) if (
                name in table.model_fields
            ):
                yield name, inspect.cleandoc(text)
            case _:
                pass
