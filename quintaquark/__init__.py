"""Two DOS-era board games as reinforcement-learning environments. Importing registers them."""

import contextlib
import itertools
import os

import gymnasium

__all__ = ["__version__"]
__version__ = "0.3.2"

_QUARK_V1 = {"openings": "random", "at_limit": "adjudicate"}
#: By environment, the arguments in which `-v1` differs from `-v0`, which has the class's defaults.
_V1 = {
    "Quinta": {"openings": "random"},
    "Quark": _QUARK_V1 | {"actions": "face"},
    "QuarkGrid": _QUARK_V1,
    "QuarkSequential": _QUARK_V1,
    "QuarkTeam": _QUARK_V1,
}


def _register_with_gymnasium() -> None:
    for version, name in itertools.product((0, 1), _V1):
        gymnasium.register(
            f"{name}-v{version}",
            entry_point=f"quintaquark.envs:{name}Env",
            vector_entry_point=f"quintaquark.envs:{name}VectorEnv",
            kwargs=dict(_V1[name]) if version else {},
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
    for version, name in itertools.product((0, 1), _V1):
        id = f"{name}-v{version}"
        register("aec", id, "quintaquark.envs:make_aec_env", kwargs={"game": id})
        if name == "QuarkTeam":
            register("parallel", id, "quintaquark.envs:make_parallel_env", kwargs={"game": id})


_register_with_gymnasium()
with contextlib.suppress(ImportError):
    _register_with_pettingzoo()
