"""Two DOS-era board games as reinforcement-learning environments. Importing registers them."""

import gymnasium

__all__ = ["__version__"]
__version__ = "0.1.0"

for _name in ("Quinta", "Quark", "QuarkGrid", "QuarkSequential"):
    gymnasium.register(
        f"{_name}-v0",
        entry_point=f"quintaquark.envs:{_name}Env",
        vector_entry_point=f"quintaquark.envs:{_name}VectorEnv",
    )
