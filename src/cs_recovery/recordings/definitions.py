"""Turns a bag's bytes into messages and back, by the definition that it carries."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from cs_recovery.recordings.recording import Translator

_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def _store(type_name: str, definition: str) -> Any:
    if not definition:  # Every release after Humble embeds its definitions.
        return get_typestore(Stores.ROS2_HUMBLE)
    types = {}
    if definition.startswith(_IDL_SEPARATOR):
        for part in definition.split(_IDL_SEPARATOR)[1:]:
            types.update(get_types_from_idl(part.partition("\n")[2]))
    else:
        types = get_types_from_msg(definition, type_name)
    store = get_typestore(Stores.EMPTY)
    store.register(types)
    return store


@lru_cache(maxsize=256)
def translator(type_name: str, encoding: str, definition: str) -> Translator:
    if encoding not in ("cdr", "ros1"):
        raise ValueError(f"its encoding is {encoding!r}, and only cdr and ros1 are read")
    try:
        store = _store(type_name, definition)
        layout = store.get_msgdef(type_name)
    except (TypesysError, KeyError, RecursionError) as error:
        raise ValueError(f"the bag has no usable definition of {type_name}") from error
    deserialize = getattr(store, f"deserialize_{encoding}")
    serialize = getattr(store, f"serialize_{encoding}")

    def decode(data: bytes) -> Any:
        try:
            return deserialize(data, type_name)
        except SerdeError as error:
            raise ValueError(str(error)) from error

    def encode(message: Any, original: bytes | None) -> Any:
        try:
            if original is None:
                return serialize(message, type_name)
            # Writing over a copy saves measuring the message, and keeps its byte order.
            data = bytearray(original)
            if encoding == "ros1":
                layout.serialize_ros1(memoryview(data), 0, message, store)
            else:
                write = layout.serialize_cdr_le if data[1] else layout.serialize_cdr_be
                write(memoryview(data)[4:], 0, message, store)
            return data
        except (SerdeError, struct.error, OverflowError) as error:
            raise ValueError(str(error)) from error

    return Translator(decode, encode)
