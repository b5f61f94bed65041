"""A checked-in playthrough of each id. A diff here means that the id needs a new version.

To write the files for a new id: python -m tests.envs.test_playthroughs
"""

import hashlib
import random
import re
from pathlib import Path

import gymnasium
import numpy as np

from tests.envs.support import IDS, every_id

FOLDER = Path(__file__).parent / "playthroughs"
QUARK = {"layout": "skirmish", "max_turns": 8}
EPISODES = {
    "Quinta-v0": [
        {},
        {"seat": "second", "opponent": "novice", "opening_plies": 3},
        {
            "size": 7,
            "tournament_rule": True,
            "seat": "first",
            "opponent": "random",
            "reward": "material",
        },
        {"size": 9, "opponent": "advanced,epsilon=0.5", "opening_plies": 20, "reward": "material"},
    ],
    "Quark-v0": [
        {},
        {**QUARK, "actions": "face", "seat": "second", "reward": "material", "opening_plies": 2},
    ],
    "QuarkGrid-v0": [{**QUARK, "opponent": "novice", "at_limit": "adjudicate"}],
    "QuarkSequential-v0": [{**QUARK, "reward": "material"}],
    "QuarkTeam-v0": [
        {"max_turns": 12},
        {"layout": "random", "pieces": 8, "max_turns": 15, "radius": 2, "opponent": "novice"},
    ],
}


def digest(observation, info):
    arrays = observation.values() if isinstance(observation, dict) else [observation]
    contents = b"".join(array.astype("<i2").tobytes() for array in [*arrays, info["action_mask"]])
    return hashlib.sha256(contents).hexdigest()[:8]


def describe(space):
    if isinstance(space, gymnasium.spaces.Dict):
        return "; ".join(f"{name} {describe(part)}" for name, part in space.items())
    highs = np.unique(space.high).tolist()
    return f"{space.dtype} {space.shape} from {space.low.min()} to {highs}"


def board(env):
    """The text frame, without the numbers of Quark's rows and columns."""
    text = env.render()
    return re.sub(r"\A[\d ]+\n|^[ \d]\d ", "", text, flags=re.M) if "Strength" in text else text


def playthrough(id):
    # `random()` is the one stream that Python promises never to change.
    rng = random.Random(0)
    for seed, options in enumerate(EPISODES[id]):
        env = gymnasium.make(id, render_mode="ansi", **options)
        observation, info = env.reset(seed=seed)
        space = env.action_space
        yield f"# {id}, seed {seed}, {options}"
        yield f"observation: {describe(env.observation_space)}"
        yield f"action: {space.shape}, mask: {info['action_mask'].shape}"
        yield f"side {env.unwrapped.side}, seen {digest(observation, info)}\n\n{board(env)}"
        while "ending" not in info:
            legal = [
                np.flatnonzero(row) for row in info["action_mask"].reshape(*space.shape or [1], -1)
            ]
            picks = [row[int(rng.random() * len(row))] for row in legal]
            observation, reward, *flags, info = env.step(np.reshape(picks, space.shape))
            action = "".join(
                str(pick) for pick, row in zip(picks, legal, strict=True) if len(row) > 1
            )
            seen = digest(observation, info)
            shares = enumerate(info.get("piece_rewards", ()))
            paid = "".join(f", piece {slot} {share:+.4f}" for slot, share in shares if share)
            yield f"{action}: reward {reward:.4f}, seen {seen}, {info['tactic']}{paid}"
        yield f"terminated, truncated: {flags}\n\n{board(env)}"


@every_id
def test_the_playthrough_is_unchanged(id):
    """But for the number of Quark's turn in the text frames, which is no part of the game."""
    found, kept = "\n".join(playthrough(id)), (FOLDER / f"{id}.txt").read_text()
    assert re.sub(r"; turn \d+", "", found) == re.sub(r"; turn \d+", "", kept)


if __name__ == "__main__":
    for new in (id for id in IDS if not (FOLDER / f"{id}.txt").exists()):
        (FOLDER / f"{new}.txt").write_text("\n".join(playthrough(new)))
