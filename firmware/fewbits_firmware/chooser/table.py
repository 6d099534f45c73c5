"""What a chooser knows of its arms in one bin of its context, and which arm that suggests.

Higher is better here: the chooser negates rewards that it minimises. An arm's score is how far it
falls short of the highest reward that seems possible, on a hopeful view, and the least score wins.
docs/chooser.md gives the method, and the reasons for the numbers in it.

On a board every name and function here stays in memory, and every float operation takes as long as
a call. So numbers stand where they are used, and a score is kept until something changes it.
"""

from math import exp, log, sqrt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Sequence


def _shift(values: "array[float]", errors: "array[float]", arm: int, step: float) -> None:
    """Add a step to a value, keeping what float32 rounds away for the next time (Kahan's sum)."""
    before = values[arm]
    step += errors[arm]
    values[arm] = after = before + step
    errors[arm] = step - (after - before)


class Table:
    """The running totals of some arms, and the fading estimates by which one is chosen.

    setup.py fills these attributes in. Each array and list has a cell for each arm.
    """

    # The best possible reward, the mean that is enough if arms have costs, and the half-life.
    rules: "tuple[float, float | None, float | None]"
    # Totals, which never fade: good rewards, failed ones, and the mean of the good.
    count: "list[int]"
    failed: "list[int]"
    total: "array[float]"
    carry: "array[float]"  # what rounding has kept out of `total`
    # Estimates: the rewards still remembered, their mean, and their mean distance from that.
    weight: "array[float]"
    mean: "array[float]"
    error: "array[float]"  # what rounding has kept out of `mean`
    spread: "array[float]"
    odds: "array[float]"  # that the arm's mean has risen; negated, that it has fallen
    pending: "array[float]"  # choices that have not been reported
    streak: "list[int]"  # failures in a row
    wait: "list[int]"  # choices that the arm must still sit out
    low: float  # the range of the rewards; at first, low is above high
    high: float
    flat: "float | None"  # what every reward since the last change has been, if all were alike
    fresh: int  # rewards since the estimates last faded
    scores: "dict[int, float]"
    stale: "list[int]"  # the arms whose scores are out of date
    last: int  # the latest choice, and the arms that it was made among
    among: "Sequence[int] | None"

    def choose(self, arms: "Sequence[int]") -> int:
        """The best of these arms. A tie goes to the earlier."""
        stale, arm = self.stale, self.last
        if self.pending[arm] and arm not in stale:
            stale.append(arm)
        if stale or arms is not self.among:
            self.stale, self.among = [], arms
            for arm in stale:
                self.scores[arm] = self.score(arm)
            self.last = arm = min(arms, key=self.scores.get)  # type: ignore[arg-type]
        self.pending[arm] += 1
        return arm

    def score(self, arm: int) -> float:
        """An arm that is backing off also counts one choice off its wait, and stays stale."""
        if self.wait[arm]:  # it comes after all others, in the order of their waits
            self.wait[arm] -= 1
            self.stale.append(arm)
            return 1e33 * (self.wait[arm] + 1)
        weight = self.weight[arm]
        tries = weight + self.pending[arm]
        reach, worst, enough, everything, boldness = self.scale
        if not tries:
            return max(0.0, enough)
        shortfall = self.high - self.mean[arm] + reach if weight else worst
        if shortfall <= 0:  # it has always reached the limit, so not even an untried arm is better
            return enough
        hope = boldness * log(1 + everything / tries) / tries
        spread = self.spread[arm]
        # Rewards that have never varied, such as lost packets, say little about the next one.
        gain = 0.04 * hope + 1.3 * sqrt(hope) * spread / shortfall if spread else 0.7 * hope
        return max(shortfall * exp(-gain), enough)

    def reset(self) -> None:
        """Work out what all the scores depend on, and mark them as stale."""
        ceiling, level, half_life = self.rules
        span = self.high - self.low
        # `reach` is how far above the highest reward so far an unseen one might lie. While all
        # rewards are alike they give no scale, and any will keep the arms taking turns.
        reach = min(2 * span or abs((level or 0) - self.high) or 1.0, ceiling - self.high)
        worst = span + reach if span > 0 else 1.0  # assumed of an arm with only pending choices
        # All arms that may reach the level get the same score, so that the cheapest wins.
        enough = -1.0 if level is None or span < 0 else max(self.high - level + reach, 0)
        everything = sum(self.weight) + 1
        boldness = 1.0 if level is None else 0.5  # hope then goes to arms that deliver less
        self.scale = reach, worst, enough, everything, boldness
        self.period = min(int(everything) // 2 + 8, int(half_life or 1e5) // 8)
        self.stale = list(range(len(self.count)))

    def add(self, arm: int, reward: "float | None") -> None:
        """Take in a reward, or with None a failure."""
        pending = self.pending[arm] - 1
        self.pending[arm] = pending if pending > 0.01 else 0
        # One reward hardly moves the score of an arm that is well known, so every fourth will do.
        moved = reward is None or self.weight[arm] < 24 or self.count[arm] % 4 == 0
        if moved and arm not in self.stale:
            self.stale.append(arm)
        streak = self.streak[arm]
        if reward is None:
            self.failed[arm] += 1
            if streak < 12 and not self.wait[arm]:  # late news of old choices adds nothing
                self.streak[arm] = streak = streak + 1
            if streak >= 3:
                self.wait[arm] = 1 << (streak - 2)
            return
        if streak >= 3:  # what mended this arm may have mended the others
            self.wait = [0] * len(self.wait)
        self.streak[arm] = 0
        self.count[arm] += 1
        _shift(self.total, self.carry, arm, (reward - self.total[arm]) / self.count[arm])

        if self.flat is not None and reward != self.flat:
            if reward > self.flat:  # an outage has ended, and it told nothing about the arms
                self.doubt(1)
            self.flat = None
        if not self.low <= reward <= self.high:
            far = 4 * (self.high - self.low)
            if far < 0:  # it is the first
                self.flat = reward
            elif far:  # so that one wild reward does not ruin the estimates
                reward = min(max(reward, self.low - far), self.high + far)
            self.extend(reward)
        self.update(arm, reward)
        self.fresh += 1
        if self.fresh >= self.period:
            self.fade()

    def update(self, arm: int, reward: float) -> None:
        """Move an arm's estimates, unless it has changed so clearly that it must start afresh."""
        weight, mean = self.weight[arm] + 1, self.mean[arm]
        off = reward - mean
        if weight >= 4:
            # Bet on a change, in the direction that is winning. The stake is 70% of what the worst
            # possible reward would cost. The gain is capped, so that no one reward proves it.
            odds = self.odds[arm] or (1.0 if off > 0 else -1.0)
            room = mean - (self.low if odds > 0 else self.high)
            room += (self.high - self.low) / (2 * weight if odds > 0 else -2 * weight)
            odds *= min(1 + 0.7 * off / room, 12) if off and room else 1
            if abs(odds) > 3000:
                self.doubt(2)
                self.flat, weight = reward, 1
            else:
                self.odds[arm] = odds if abs(odds) > 1 else 0
        self.weight[arm] = weight
        if weight == 1:
            self.mean[arm], self.error[arm] = reward, 0
        else:
            _shift(self.mean, self.error, arm, off / weight)
            self.spread[arm] += (abs(off) - self.spread[arm]) / weight

    def doubt(self, most: int) -> None:
        """Count what is known of each arm as at most so many rewards."""
        for arm, weight in enumerate(self.weight):
            self.weight[arm] = min(weight, most)
            self.spread[arm] = self.odds[arm] = 0
        self.reset()

    def fade(self) -> None:
        """Forget a little, and draw in the range, which one wild reward may have stretched."""
        half_life = self.rules[2]
        kept = 0.5 ** (self.fresh / half_life) if half_life else 1
        low, high = self.high, self.low
        for arm, mean in enumerate(self.mean):
            self.pending[arm] = self.pending[arm] * kept if self.pending[arm] > 0.01 else 0
            if self.weight[arm]:
                self.weight[arm] = max(self.weight[arm] * kept, 0.001)
                far = 20 * self.spread[arm]
                low, high = min(low, mean - far), max(high, mean + far)
        self.low, self.high, self.fresh = max(self.low, low), min(self.high, high), 0
        self.reset()

    def extend(self, reward: float) -> None:
        """Make the range of the rewards hold this one."""
        self.low, self.high = min(self.low, reward), max(self.high, reward)
        self.reset()
