"""Compiled readers load whole words, so a buffer needs some room after its last byte."""

from enum import IntEnum


class Slack(IntEnum):
    BYTES = 16
