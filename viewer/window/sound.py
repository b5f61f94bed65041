"""Synthesised tones. Where there is no sound device, silence."""

import functools

import numpy as np
import pygame
from numpy.typing import NDArray

from quintaquark.viewer.display import quiet_drivers

_RATE = 44_100
#: Notes as (hertz, seconds).
TUNES = {
    "move": ((660, 0.07),),
    "capture": ((784, 0.08), (523, 0.14)),
    "refusal": ((196, 0.14),),
    "end": ((523, 0.12), (659, 0.12), (784, 0.12), (1047, 0.35)),
}


def waveform(tune: str, rate: int = _RATE) -> NDArray[np.int16]:
    notes = []
    for hertz, seconds in TUNES[tune]:
        time = np.arange(round(rate * seconds)) / rate
        # Each note rises from silence and returns to it, or the speaker would click.
        envelope = np.minimum(time / 0.004, 1) * (1 - time / seconds) ** 2
        notes.append(envelope * np.sin(2 * np.pi * hertz * time))
    return (0.25 * np.iinfo(np.int16).max * np.concatenate(notes)).astype(np.int16)


class Speaker:
    @functools.cached_property
    def tones(self) -> dict[str, pygame.Sound]:
        try:
            with quiet_drivers():
                pygame.mixer.init(_RATE, size=-16, channels=1, allowedchanges=0)
        except (pygame.error, NotImplementedError):
            return {}
        return {tune: pygame.Sound(buffer=waveform(tune).tobytes()) for tune in TUNES}

    def play(self, tune: str) -> None:
        if tune in self.tones:
            self.tones[tune].play()
