"""JSON Schemas of perfdocs.yml and of recipe files, made from the models that read them."""

import json
from typing import Any

from perfdocs.model.facts import FIELDS
from perfdocs.project.settings import Settings
from perfdocs.recipes.schema import RecipeFields

_VERSION = {"perfdocs_format": {"type": "integer", "description": "The version of this file's format."}}
# Pydantic keeps its own names for a bound that follows a validator.
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_MEANINGS = {
    key.rpartition(".")[2]: field.meaning for key, field in reversed(FIELDS.items()) if field.meaning
}


def schema_text(kind: str) -> str:
    schema = _as_typed((Settings if kind == "settings" else RecipeFields).model_json_schema())
    if kind == "settings":
        schema["properties"] |= _VERSION
    else:
        definitions = schema.pop("$defs") | {"Recipe": schema}
        for properties in (one["properties"] for one in definitions.values()):
            for key in properties.keys() & _MEANINGS.keys():
                properties[key]["description"] = _MEANINGS[key]
        recipe = {
            "anyOf": [{"$ref": "#/$defs/Recipe"}, {"type": "string", "description": "Another recipe's name."}]
        }
        schema = {
            "type": "object",
            "properties": _VERSION,
            "additionalProperties": recipe,
            "$defs": definitions,
        }
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"perfdocs {kind}"}
    return json.dumps(head | schema, indent=1) + "\n"


def _as_typed(schema: Any) -> Any:
    """Widened to all that our readers take: a number as text, one item for a list, capitals, 5%, null."""
    if isinstance(schema, list):
        return list(map(_as_typed, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    schema = {
        key: _as_typed(one) for key, one in schema.items() if not (key == "title" and isinstance(one, str))
    }
    schema = {
        _BOUNDS.get(key, key) if isinstance(one, int | float) else key: one for key, one in schema.items()
    }
    if "enum" in schema:
        schema["enum"] = list(dict.fromkeys([*schema["enum"], *map(str.upper, schema["enum"])]))
    elif kind == "string":
        schema["type"] = ["string", "number", "boolean"]
    elif kind == "number":
        schema["type"] = ["number", "string"]
    elif kind == "integer" and schema.get("minimum") == 0:
        schema["type"] = ["integer", "boolean"]
    elif kind == "array" and "$ref" not in schema.get("items", {}):
        return {"anyOf": [schema, schema["items"]]}
    elif kind == "object":
        schema["type"] = ["object", "null"]
        schema |= {"additionalProperties": False} if "properties" in schema else {}
    return schema
