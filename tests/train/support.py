"""What the tests of training share."""

from stable_baselines3.common.callbacks import BaseCallback


class RolloutLog(BaseCallback):
    """Each step's movers, Quark's starting strengths, and what the environment gave."""

    def _on_rollout_start(self):
        self.movers, self.totals, self.steps = [], [], []
        self._note_positions()

    def _note_positions(self):
        games = self.training_env.unwrapped.games
        self.movers.append(games.movers)
        if games[0].name == "quark":
            self.totals.append(games.states["start_total"][:, 0].copy())

    def _on_step(self):
        self._note_positions()
        self.steps.append([self.locals[key].copy() for key in ("rewards", "dones", "infos")])
        return True

    def _on_rollout_end(self):
        buffer, policy = self.model.rollout_buffer, self.model.policy
        self.returns = buffer.returns.copy()
        self.last = policy.predict_values(policy.obs_to_tensor(self.locals["new_obs"])[0]).numpy()
