"""The settings of a run, section by section, with their bounds."""

from typing import Annotated, Any, ClassVar, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from quintaquark.baselines.checkpoints import KINDS, MAX_WIDTH, MOST_PLIES
from quintaquark.envs.opponents import SELF
from quintaquark.envs.options import ENV_SPECS

FORMAT = 1

Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Optimizer = Literal["adamw", "soap"]
#: A batch or a rollout is in memory all at once.
MAX_EXAMPLES = 1 << 24
BatchSize = Annotated[int, Field(ge=1, le=MAX_EXAMPLES)]
#: The sections that `true` and `false` turn on and off.
SWITCHES = "curriculum", "team"
#: The options that make another game of it.
_GAME_OPTIONS = "size", "tournament_rule", "layout", "pieces"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


class Environment(_Section):
    """Any other key is an argument of the environment, which checks it."""

    model_config = ConfigDict(extra="allow")

    id: str
    n_envs: int = Field(ge=1, le=1 << 16)

    @field_validator("id")
    @classmethod
    def _takes_whole_turns(cls, id: str) -> str:
        if id not in (ids := [one for one in ENV_SPECS if "Sequential" not in one]):
            raise ValueError(f"give one of {', '.join(ids)}")
        return id


class ZeroEnvironment(_Section):
    """What a user's class is shown, as under PPO. AlphaZero has no environment otherwise."""

    observation: Literal["planes", "flat"] = "planes"
    mask: Literal["info", "observation"] = "info"


class NetworkSettings(_Section):
    kind: str
    width: int = Field(ge=1, le=MAX_WIDTH)
    depth: Count | None = None
    sight: Count | None = None

    @field_validator("kind")
    @classmethod
    def _trains_by_ppo(cls, kind: str) -> str:
        if kind not in (ours := [name for name in KINDS if KINDS[name].policy]):
            raise ValueError(f"give one of {', '.join(ours)}, or your own as module:Class")
        return kind

    def as_stored(self) -> dict[str, Any]:
        """These settings as `model.json` has them."""
        return {"network": self.kind, **self.model_dump(exclude={"kind"})}


class ZeroNetworkSettings(NetworkSettings):
    #: The configs of the first release name no kind.
    kind: str = "lines"


class OwnNetworkSettings(_Section):
    """`kind` is a user's `module:Class`, and any other key is an option of that class."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    kind: str

    @model_validator(mode="after")
    def _storable(self) -> Self:
        try:
            tomli_w.dumps(self.model_dump())
        except TypeError:
            raise ValueError("config.toml cannot hold None: leave that option out") from None
        return self

    def as_stored(self) -> dict[str, Any]:
        return {"network": self.kind, "options": self.model_dump(exclude={"kind"})}


class Imitation(_Section):
    teacher: str
    #: A records or PGN file, whose moves are imitated in place of the teacher's.
    records: str | None = None
    #: If above 0, the game's own recipe trains for this share of the imitation, and then teaches.
    recipe_share: float = Field(default=0.0, ge=0, lt=1)
    steps: int = Field(ge=0)
    max_share: Fraction
    learning_rate: Positive
    batch_size: BatchSize

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.records and self.recipe_share:
            raise ValueError("records and recipe_share both say what to imitate: keep one")
        if self.recipe_share and not (self.steps and self.max_share):
            raise ValueError("recipe_share is a share of nothing: set it to 0, or allow imitation")
        return self


class Ppo(_Section):
    n_steps: Count
    batch_size: int = Field(ge=2)
    n_epochs: int = Field(ge=1, le=10_000)
    learning_rate: Positive
    gamma: Fraction
    gae_lambda: Fraction
    clip_range: float = Field(gt=0, le=1e9)
    ent_coef: Weight
    vf_coef: Weight
    max_grad_norm: Positive
    weight_decay: Weight
    #: It serves imitation too.
    optimizer: Optimizer = "adamw"
    #: SOAP rotates no longer side of a matrix.
    max_side: Count = 128
    #: Whether `ent_coef` falls to 0 with the learning rate.
    anneal_entropy: bool = True
    #: If above 0, a choice gets no bonus for entropy beyond so many nats.
    max_entropy: Weight = 0.0
    #: Whether the next rollout is played during each update.
    overlap: bool = False
    #: Whether the first games start at random stages, if they have a turn limit.
    stagger: bool = False
    #: If above 0, the learning rate warms up, and is cut after an update whose KL exceeds this.
    max_kl: Weight = 0.0
    #: The chance that a lost game is played again, from shortly before its end.
    retry: Fraction
    #: If above 0, rewards are scaled to returns of unit variance and clipped to this.
    clip_reward: Weight


class LeagueSettings(_Section):
    #: How many past copies the pool holds, and the steps between one copy and the next.
    size: int = Field(ge=1, le=64)
    interval: Count
    #: The least share of games against `env.opponent`.
    anchor_share: float = Field(gt=0, le=1)


class CurriculumSettings(_Section):
    """The arguments of `LadderCurriculum`, which has their defaults and knows the ladder."""

    level: int = Field(default=0, ge=0)
    max_level: int | None = Field(default=None, ge=0)
    threshold: Fraction = 0.7
    window: int = Field(default=400, ge=1, le=1_000_000)


class TeamSettings(_Section):
    """Credit for each piece. Its reward is its own loss, and so much of each of these."""

    #: Of its share of the captures, and of the whole team's reward.
    capture_weight: Weight = 1.0
    shared_weight: Weight = 0.0
    #: Its advantage also has so much of those of the friends 1, 2 and more steps away.
    neighbour_weights: list[Fraction] = Field(default=[], max_length=30)


class Rounds(_Section):
    """What the recipes of self-play share."""

    #: Each round of self-play makes this many parts.
    parts: int = Field(ge=1, le=1024)
    replay: int = Field(ge=1, le=50_000_000)
    #: Examples are sampled from this share of all so far, the newest.
    window: float = Field(default=0.5, gt=0, le=1)
    #: How often an example is fitted, on average.
    reuse: float = Field(gt=0, le=10_000)
    batch_size: BatchSize
    learning_rate: Positive
    weight_decay: Weight
    optimizer: Optimizer = "adamw"
    #: Each is a champion or a run folder: to start from, and to play one side of every game.
    initial_weights: str | None = None
    opponent: str | None = None


class Zero(Rounds):
    size: int
    #: How many games a part plays side by side. By default it suits where the network runs.
    games: int | None = Field(default=None, ge=1, le=1 << 14)
    precision: Literal["float32", "int16"] = "float32"
    nodes: int = Field(ge=2, le=100_000)
    #: If given, a full search starts with this many and grows to `nodes` over the budget.
    first_nodes: int | None = Field(default=None, ge=2, le=100_000)
    #: If given, a part starts with this many examples and grows with the run.
    first_part: int | None = Field(default=None, ge=1, le=512)
    cheap_nodes: int = Field(ge=2, le=100_000)
    full_share: float = Field(ge=0.01, le=1)
    opening_plies: int = Field(ge=0, le=20)
    td_lambda: Fraction
    opening_tries: int = Field(default=1, ge=1, le=1000)
    opening_reach: int = Field(default=0, ge=0, le=9)
    value_weighting: float = Field(default=0.0, ge=0, le=20)
    classic_share: Fraction = 0.0
    discount: float = Field(default=1.0, gt=0, le=1)
    stretch: float = Field(default=0.0, ge=0, le=0.99)
    focus: float = Field(default=0.0, ge=0, le=0.9)
    value_weight: Weight


class Risk(Rounds):
    width: int = Field(ge=1, le=MAX_WIDTH)
    max_turns: int = Field(ge=1, le=1000)
    opening_plies: int = Field(ge=0, le=100)
    classic_share: Fraction
    discount: float = Field(gt=0, le=1)
    td_lambda: Fraction
    noise: Weight
    greed: float = Field(ge=1, le=100)
    random_share: Fraction = 0.0
    plies: int | None = Field(default=None, ge=1, le=MOST_PLIES)
    #: If given, self-play looks only so far ahead. With 0 it weighs no lines.
    self_play_plies: int | None = Field(default=None, ge=0, le=MOST_PLIES)


class Config(_Section):
    #: The settings that decide how much memory a run takes.
    memory_settings: ClassVar[str]

    format: Literal[1] = 1
    #: The shipped recipe that the settings began from, and the release that shipped it.
    recipe: str | None = None
    release: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    minutes: Positive | None = None
    steps: Count | None = None
    device: str = "auto"
    threads: int | None = Field(default=None, ge=1, le=1024)
    checkpoints: int = Field(default=10, ge=0)

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if (self.minutes is None) == (self.steps is None):
            raise ValueError("give the budget as either minutes or steps")
        return self

    @property
    def game(self) -> str:
        raise NotImplementedError

    @property
    def env_options(self) -> dict[str, Any]:
        return {}

    @property
    def title(self) -> str:
        return self.recipe or f"its own {self.game} config"

    @property
    def game_options(self) -> dict[str, Any]:
        """Those that the run is scored under. Others, such as a turn limit, only aid training."""
        return {key: value for key, value in self.env_options.items() if key in _GAME_OPTIONS}

    @property
    def observed(self) -> dict[str, str]:
        """The options that change what the network is shown, as `model.json` has them."""
        unusual = ("mask", "observation"), ("observation", "flat")
        return {key: value for key, value in unusual if self.env_options.get(key) == value}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


class PpoConfig(Config):
    memory_settings = "env.n_envs, ppo.n_steps, the batch sizes or the size of the network"

    #: A run folder or a champion to go on from.
    initial_weights: str | None = None
    env: Environment
    network: NetworkSettings
    imitation: Imitation
    ppo: Ppo
    league: LeagueSettings | None = None
    curriculum: CurriculumSettings | None = None
    team: TeamSettings | None = None

    @field_validator(*SWITCHES, mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        """`true` takes the defaults, and `false` turns it off."""
        return {} if value is True else None if value is False else value

    @model_validator(mode="after")
    def _one_source_of_opponents(self) -> Self:
        if self.league and self.curriculum:
            raise ValueError("a league and a curriculum both choose the opponents: keep one")
        if self.opponents[0] and (self.league or self.curriculum):
            raise ValueError('a league or a curriculum chooses the opponents: leave "self" out')
        return self

    @model_validator(mode="after")
    def _has_pieces(self) -> Self:
        if self.team and self.game != "quark":
            raise ValueError("[team] gives credit to Quark's pieces: set team=false")
        if self.team and "observation" in self.observed:
            raise ValueError("[team] cannot find the pieces in a flat observation: set team=false")
        return self

    @model_validator(mode="after")
    def _whole_minibatches(self) -> Self:
        if self.env.n_envs * self.ppo.n_steps > MAX_EXAMPLES:
            raise ValueError(f"env.n_envs × ppo.n_steps must be at most {MAX_EXAMPLES:,}")
        if self.env.n_envs * self.ppo.n_steps % self.ppo.batch_size:
            raise ValueError("ppo.batch_size must divide env.n_envs × ppo.n_steps")
        return self

    @property
    def opponents(self) -> tuple[float, Any]:
        """The share of the games that are self-play, and the opponent or pool of the others."""
        opponent = self.env_options.get("opponent", "advanced")
        pool = {SELF: 1} if opponent == SELF else opponent
        if not isinstance(pool, dict) or SELF not in pool:
            return 0.0, opponent
        weights = pool.values()
        if not all(isinstance(one, int | float) and one >= 0 for one in weights) or not any(
            weights
        ):
            raise ValueError(
                "the weights of env.opponent must be numbers of 0 or more, and not all 0"
            )
        others = {name: weight for name, weight in pool.items() if name != SELF and weight}
        return pool[SELF] / sum(weights), others or "advanced"

    @property
    def game(self) -> str:
        return ENV_SPECS[self.env.id].game

    @property
    def env_options(self) -> dict[str, Any]:
        return self.env.model_extra or {}


class OwnNetworkConfig(PpoConfig):
    network: OwnNetworkSettings  # type: ignore[assignment]


class ZeroConfig(Config):
    memory_settings = "zero.replay, zero.batch_size, zero.games or zero.nodes"

    env: ZeroEnvironment | None = None
    network: ZeroNetworkSettings
    zero: Zero

    @property
    def game(self) -> str:
        return "quinta"

    @property
    def env_options(self) -> dict[str, Any]:
        return {"size": self.zero.size, **dict(self.env or {})}


class OwnZeroConfig(ZeroConfig):
    network: OwnNetworkSettings  # type: ignore[assignment]


class RiskConfig(Config):
    memory_settings = "risk.replay or risk.batch_size"

    risk: Risk

    @property
    def game(self) -> str:
        return "quark"


Recipe = PpoConfig | ZeroConfig | RiskConfig
