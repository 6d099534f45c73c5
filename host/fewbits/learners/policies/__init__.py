"""The policies of `run`. To add one, write its file and give it a line in `POLICIES`."""

from fewbits.learners.policies.base import Policy
from fewbits.learners.policies.egreedy import EpsilonGreedy
from fewbits.learners.policies.etc import ExploreThenCommit
from fewbits.learners.policies.linucb import LinUCB
from fewbits.learners.policies.thompson import Thompson
from fewbits.learners.policies.ucb import UCB

POLICIES: dict[str, type[Policy]] = {
    "thompson": Thompson,
    "ucb": UCB,
    "etc": ExploreThenCommit,
    "egreedy": EpsilonGreedy,
    "linucb": LinUCB,
}
