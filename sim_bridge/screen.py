"""Shows pictures in a window, records them to a video, or both."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sim_bridge.game import Picture

_VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")


class Screen(ExitStack):
    def __init__(self, window: bool, video: str, rate: float) -> None:
        super().__init__()
        self._rate = rate
        self._video = Path(video).expanduser().absolute() if video else None
        self._writer: Any = None
        self._pygame: Any = None
        if self._video and self._video.suffix.lower() not in _VIDEO_SUFFIXES:
            raise ValueError(f"video must end in one of {', '.join(_VIDEO_SUFFIXES)}, not {video}.")
        if self._video and not os.access(self._video.parent, os.W_OK):
            raise ValueError(f"Cannot write {video}: its folder is missing or read-only.")
        if window:
            import pygame

            pygame.display.init()
            self.callback(pygame.display.quit)
            if pygame.display.get_driver() in ("offscreen", "dummy") and not os.environ.get(
                "SDL_VIDEODRIVER"
            ):
                raise ValueError("render needs a display. Record a file instead: video:=FILE.mp4")
            self._pygame, self._clock = pygame, pygame.time.Clock()

    @property
    def in_use(self) -> bool:
        return bool(self._video or self._pygame)

    def show(self, picture: Picture, pace: bool) -> bool:
        """Returns False once the window has been closed."""
        size = picture.shape[1::-1]
        if self._video:
            if self._writer is None:
                self._start_video(size)
            self._writer.send(picture.tobytes())
        pygame = self._pygame
        if pygame is None:
            return True
        surface = pygame.display.get_surface() or pygame.display.set_mode(size)
        pygame.surfarray.blit_array(surface, picture.swapaxes(0, 1))
        pygame.display.flip()
        if pace:
            self._clock.tick(self._rate)
        return not any(event.type == pygame.QUIT for event in pygame.event.get())

    def _start_video(self, size: tuple[int, ...]) -> None:
        import imageio_ffmpeg

        self._writer = imageio_ffmpeg.write_frames(
            str(self._video), size, fps=self._rate, macro_block_size=2
        )
        self._writer.send(None)
        self.callback(self._writer.close)
