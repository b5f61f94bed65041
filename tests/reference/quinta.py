"""Quinta's rules and classic AI, slowly and literally. It shares no code with the kernels."""

DIRECTIONS = [(dr, dc) for dr in (-1, 0, 1) for dc in (-1, 0, 1) if dr or dc]


def shift(point, direction, steps):
    return point[0] + steps * direction[0], point[1] + steps * direction[1]


class Position:
    def __init__(self, size=19, tournament_rule=False):
        self.size, self.tournament_rule = size, tournament_rule
        self.stones = {}
        self.pairs = [0, 0]
        self.plies = 0
        self.winner = self.ending = None

    @property
    def mover(self):
        return self.plies % 2

    def on_board(self, point):
        return 0 <= point[0] < self.size and 0 <= point[1] < self.size

    def is_legal(self, point):
        ring = max(abs(axis - self.size // 2) for axis in point)
        if self.ending or point in self.stones or not self.on_board(point):
            return False
        if self.plies == 0:
            return ring == 0
        return ring > 2 or not (self.tournament_rule and self.plies == 2)

    def spiral(self):
        """The legal points: the centre, then right 1, down 1, left 2, up 2, right 3..."""
        points = [(self.size // 2, self.size // 2)]
        for leg in range(2 * self.size):
            for _ in range(leg // 2 + 1):
                points.append(shift(points[-1], [(0, 1), (1, 0), (0, -1), (-1, 0)][leg % 4], 1))
        return [point for point in points if self.is_legal(point)]

    def symbol(self, point):
        """X for the mover, O for the foe, `.` for an empty point and `#` off the board."""
        if point in self.stones:
            return "X" if self.stones[point] == self.mover else "O"
        return "." if self.on_board(point) else "#"

    def run(self, point, direction, symbol):
        """The unbroken stones of one kind next to `point`, and the symbol that ends them."""
        stones = []
        while self.symbol(beyond := shift(point, direction, len(stones) + 1)) == symbol:
            stones.append(beyond)
        return stones, self.symbol(beyond)

    def both_ways(self, point, direction, symbol):
        backwards = -direction[0], -direction[1]
        return self.run(point, direction, symbol), self.run(point, backwards, symbol)

    def captured_by(self, point):
        runs = [self.run(point, direction, "O") for direction in DIRECTIONS]
        return [stone for run, end in runs if len(run) == 2 and end == "X" for stone in run]

    def play(self, point):
        assert self.is_legal(point)
        side, captured = self.mover, self.captured_by(point)
        makes_five = any(five(self, point, direction) for direction in DIRECTIONS)
        for stone in captured:
            del self.stones[stone]
        self.stones[point] = side
        self.pairs[side] += len(captured) // 2
        self.plies += 1
        if self.pairs[side] >= 5:
            self.winner, self.ending = side, "pairs"
        elif makes_five:
            self.winner, self.ending = side, "five"
        elif len(self.stones) == self.size**2:
            self.ending = "full"

    def is_safe(self, point):
        gone = self.captured_by(point)
        for direction in DIRECTIONS:
            line = [shift(point, direction, steps) for steps in (-1, 1, 2)]
            behind, partner, ahead = ("." if at in gone else self.symbol(at) for at in line)
            if partner == "X" and {behind, ahead} == {"O", "."}:
                return False
        return True

    def board(self):
        values = {None: 0, 0: 1, 1: -1}
        span = range(self.size)
        return [[values[self.stones.get((row, col))] for col in span] for row in span]


# A pattern gives the stones that it matches from a point in one direction, or nothing.
def five(position, point, direction):
    (ahead, _), (behind, _) = position.both_ways(point, direction, "X")
    return ahead + behind if len(ahead + behind) >= 4 else []


def split_four(position, point, direction):
    (ahead, _), (behind, _) = position.both_ways(point, direction, "O")
    return ahead + behind if ahead and behind and len(ahead + behind) >= 4 else []


def split_three(symbol):
    def pattern(position, point, direction):
        (ahead, front), (behind, back) = position.both_ways(point, direction, symbol)
        return ahead + behind if (len(ahead), len(behind)) == (2, 1) and "." in front + back else []

    return pattern


def row(symbol, length, ends):
    def pattern(position, point, direction):
        stones, end = position.run(point, direction, symbol)
        return stones if len(stones) == length and end in ends else []

    return pattern


TACTICS = [
    ("MAKE 5", five, ""),
    ("BLOCK 4", row("O", 4, "X.#"), "break, prefer safe"),
    ("EXTEND SPLIT 3", split_three("X"), ""),
    ("BLOCK SPLIT 4", split_four, "break, prefer safe"),
    ("BLOCK SPLIT 3", split_three("O"), "break, prefer safe"),
    ("EXTEND OPEN 3", row("X", 3, "."), "prefer safe"),
    ("BLOCK OPEN 3", row("O", 3, "."), "break, prefer safe"),
    ("TAKE 2", row("O", 2, "X"), ""),
    ("EXTEND CLOSED 2", row("X", 2, "O"), ""),
    ("EXTEND OPEN 2", row("X", 2, "."), "only safe"),
    ("BLOCK OPEN 2", row("O", 2, "."), "Advanced alone; only safe"),
    ("BLOCK CLOSED 3", row("O", 3, "X"), "Advanced alone; only safe"),
    ("EXTEND CLOSED 3", row("X", 3, "O"), "Advanced alone; only safe"),
]


def explain(position, skill, known=None, spread=8):
    """The classic AI's tactic, and its candidates in spiral order. It may know only some."""
    legal = position.spiral()
    # Every pattern starts with a stone next to the candidate.
    beside_stones = {shift(stone, way, 1) for stone in position.stones for way in DIRECTIONS}
    near = [point for point in legal if point in beside_stones]
    for name, pattern, care in TACTICS:
        if skill == "novice" and "Advanced alone" in care:
            continue
        if known is not None and name not in known:
            continue
        care = care if skill == "advanced" else ""
        rows = {p: [s for way in DIRECTIONS for s in pattern(position, p, way)] for p in near}
        candidates = [point for point in near if rows[point]]
        if "break" in care and candidates:
            matched = {stone for stones in rows.values() for stone in stones}
            breaking = [point for point in near if matched & set(position.captured_by(point))]
            candidates = breaking or candidates
        safe = [point for point in candidates if position.is_safe(point)]
        if "only safe" in care or ("prefer safe" in care and safe):
            candidates = safe
        if candidates:
            return name, candidates
    return "RANDOM", ([point for point in legal if position.is_safe(point)] or legal)[:spread]
