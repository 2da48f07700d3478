"""Drives a `Stream` on a clock of the test's own, and keeps what comes out."""

import copy
from typing import NamedTuple

import numpy as np

from cs_recovery.messages.marks import Marks
from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import Stream
from cs_recovery.messages.table import codec_for
from samples import START

JOINTS = "sensor_msgs/msg/JointState"


class Out(NamedTuple):
    message: object
    marks: Marks
    stand_in: bool


def channels(type_name, message):
    settings = StreamSettings()
    return codec_for(type_name, settings)(settings).read(message)


def erased(type_name, message, lost):
    settings = StreamSettings()
    codec = codec_for(type_name, settings)(settings)
    count = len(codec.read(message))
    where = np.zeros(count, bool)
    where[lost] = True
    codec.write(message, np.full(count, np.nan), where)
    return message


class Bench:
    def __init__(self, type_name=JOINTS, **settings):
        self.outs, self.warnings = [], []
        self.stream = Stream(type_name, StreamSettings(**settings), self, self.warnings.append)
        self.statistics = self.stream.statistics

    def publish(self, message):
        self._published = copy.deepcopy(message)

    def mark(self, message, marks, stand_in):
        self.outs.append(Out(self._published, marks, stand_in))

    def wait(self, now):
        while (deadline := self.stream.deadline()) is not None and deadline <= now:
            self.stream.stand_in_if_overdue(deadline)

    def send(self, message, now=None, mask=None):
        """By default a message arrives at its stamp."""
        now = now or stamp_of(message) or START
        self.wait(now)
        self.stream.receive(message, now, mask)
        return self.outs[-1] if self.outs else None

    @property
    def stamps(self):
        return [stamp_of(out.message) for out in self.outs]

    @property
    def stand_ins(self):
        return [out for out in self.outs if out.stand_in]
