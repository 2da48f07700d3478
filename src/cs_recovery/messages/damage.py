"""Applies seeded faults to the messages of one topic."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from cs_recovery.faults import Faults, FaultSettings
from cs_recovery.messages import image
from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import MAX_SOURCES
from cs_recovery.messages.table import IMAGE, codec_for


def _chosen(wanted: tuple[str, ...], names: tuple[str, ...], count: int) -> Mask:
    """The channels named in `wanted`: by index, in full, or by a joint or field above them."""
    below = tuple(name + separator for name in wanted for separator in "./")
    chosen = np.array([str(index) in wanted for index in range(count)], np.bool_)
    chosen[[i for i, name in enumerate(names) if name in wanted or name.startswith(below)]] = True
    return chosen


class Damage:
    def __init__(
        self,
        type_name: str,
        settings: FaultSettings,
        channels: tuple[str, ...] = (),
        fields: tuple[str, ...] = (),
    ) -> None:
        self._is_image = type_name == IMAGE
        self._whole_messages = settings.pattern.startswith("message")
        self._faults, self._channels = Faults(settings), channels
        stream = StreamSettings(fields=fields)
        self._kind = (
            Codec if self._is_image or self._whole_messages else codec_for(type_name, stream)
        )

        @lru_cache(MAX_SOURCES)
        def source(keys: Hashable) -> tuple[Codec, Faults]:
            return self._kind(stream), Faults(settings, source.cache_info().misses - 1)

        self._source = source
        self._chosen = lru_cache(MAX_SOURCES)(_chosen)

    def apply(self, message: Any) -> Mask | None:
        """Damage the message in place. Returns what was taken, or None if all of it is lost."""
        if self._is_image:
            image.planes(message)  # Refuses a size that the data do not back.
        if self._faults.loses_message():
            return None
        if self._whole_messages:
            return np.zeros(0, np.bool_)
        if self._is_image:
            lost = self._faults.lost_values((message.height, message.width))
            image.erase(message, lost)
            return lost
        codec, faults = self._source(frozenset(self._kind.source_keys(message)))
        count = len(codec.read(message))
        lost = faults.lost_values((count,))
        if self._channels:
            lost &= self._chosen(self._channels, codec.names, count)
        codec.write(message, np.full(count, np.nan), lost)
        return lost
