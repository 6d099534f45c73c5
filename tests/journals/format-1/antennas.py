import random

arms = ["whip", "patch", "loop"]
unit = "dBm"


def read(arm):
    return random.gauss((-71, -70, -75)[arm], 2)
