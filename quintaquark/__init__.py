"""Two DOS-era board games as reinforcement-learning environments. Importing registers them."""

import contextlib
import os

import gymnasium

__all__ = ["__version__"]
__version__ = "0.1.0"

_NAMES = ("Quinta", "Quark", "QuarkGrid", "QuarkSequential", "QuarkTeam")


def _register_with_gymnasium() -> None:
    for name in _NAMES:
        gymnasium.register(
            f"{name}-v0",
            entry_point=f"quintaquark.envs:{name}Env",
            vector_entry_point=f"quintaquark.envs:{name}VectorEnv",
        )


def _register_with_pettingzoo() -> None:
    audio_driver = os.environ.get("SDL_AUDIODRIVER")
    try:
        from pettingzoo import register
    finally:
        # Importing PettingZoo selects an audio driver that would silence our window.
        os.environ.pop("SDL_AUDIODRIVER", None)
        if audio_driver is not None:
            os.environ["SDL_AUDIODRIVER"] = audio_driver
    for name in _NAMES:
        register(
            "aec", f"{name}-v0", "quintaquark.envs:make_aec_env", kwargs={"game": f"{name}-v0"}
        )
    register("parallel", "QuarkTeam-v0", "quintaquark.envs:make_parallel_env")


_register_with_gymnasium()
with contextlib.suppress(ImportError):
    _register_with_pettingzoo()
