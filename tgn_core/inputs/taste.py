"""How well a destination fits the source's latest partners, by the item-to-item weights of `data.taste`."""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Lists
from tgn_core.data.kernels import FAST
from tgn_core.data.taste import HALF_LIVES, PROFILE_SHAPE, RANK, RELATIONS, TRAITS, Factors, write_profile

BROAD = 16  # the leading factors, which hold broad tastes; the rest hold fine ones
IS_BROAD = (np.arange(RANK) < BROAD).astype(np.float32)  # numba would not vectorise a loop over so few
PER_PROFILE = 3
PER_RELATION = PER_PROFILE * len(HALF_LIVES) + 1
COMPARED_LIVES = 2  # the shorter half-lives, at which traits are compared
PAIR_WIDTH = len(RELATIONS) * PER_RELATION + 1 + COMPARED_LIVES * len(TRAITS)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def write_taste(
    out: Floats, at: int, lists: Lists, factors: Factors, src: Ids, dst: Ids, before: Ids
) -> None:
    """For each relation and half-life: the broad and the fine part of the weight, and the cosine.

    Then the destination's last trait, and how its traits differ from those of the source's latest partners.
    """
    item, _, pointed_at, traits, _ = factors
    usual = np.empty((len(HALF_LIVES), len(TRAITS)), np.float32)
    profile, lengths = np.empty(PROFILE_SHAPE, np.float32), np.empty(PROFILE_SHAPE[:2], np.float32)
    for i in range(len(src)):
        if i == 0 or src[i] != src[i - 1] or before[i] != before[i - 1]:
            write_profile(profile, usual, lists, factors, src[i], before[i])
            for relation in range(len(RELATIONS)):
                for life in range(len(HALF_LIVES)):
                    square = np.float32(0)
                    for k in range(RANK):
                        square += profile[relation, life, k] ** 2
                    lengths[relation, life] = np.sqrt(square)
        row = np.uint32(item[dst[i]] if dst[i] < len(item) else 0)
        for relation in range(len(RELATIONS)):
            column, square = at + relation * PER_RELATION, np.float32(0)
            for k in range(RANK):
                square += pointed_at[row, relation, k] ** 2
            length = out[i, column + PER_RELATION - 1] = np.sqrt(square)
            for life in range(len(HALF_LIVES)):
                broad = whole = np.float32(0)
                for k in range(RANK):
                    product = profile[relation, life, k] * pointed_at[row, relation, k]
                    broad, whole = broad + IS_BROAD[k] * product, whole + product
                out[i, column], out[i, column + 1] = broad, whole - broad
                out[i, column + 2] = whole / (length * lengths[relation, life] + np.float32(1e-3))
                column += PER_PROFILE
        column = at + len(RELATIONS) * PER_RELATION
        out[i, column] = traits[row, -1]
        for life in range(COMPARED_LIVES):
            for trait in range(len(TRAITS)):
                out[i, column + 1 + life * len(TRAITS) + trait] = traits[row, trait] - usual[life, trait]
