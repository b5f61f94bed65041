import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium.wrappers import RecordVideo, vector

import quintaquark  # noqa: F401 - registers the ids


def test_frames_are_collected_for_a_notebook():
    env = gymnasium.make("Quinta-v0", render_mode="rgb_array_list")
    env.reset(seed=0)
    env.step(0)
    first, second = env.render()
    assert (first != second).any()


@pytest.mark.parametrize("batched", [False, True])
def test_record_video_writes_every_step(batched, tmp_path):
    pytest.importorskip("moviepy", reason="Gymnasium needs it, but it holds pillow back")
    options = {"render_mode": "rgb_array", "max_turns": 3}
    if batched:
        env = vector.RecordVideo(gymnasium.make_vec("Quark-v0", 2, **options), str(tmp_path / "v"))
    else:
        env = RecordVideo(gymnasium.make("Quark-v0", **options), str(tmp_path / "v"))
    env.reset(seed=0)
    for _ in range(3):
        env.step(np.zeros(env.action_space.shape, int))
    env.close()
    (video,) = tmp_path.rglob("*.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == 4
