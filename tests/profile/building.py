"""Profiles of the kernels beside this file."""

from functools import cache
from pathlib import Path

import numpy as np

import wavetank as wt

KERNELS = Path(__file__).with_name("kernels.c")
ONE_UNIT = {"units": 1, "dies": 1, "l2_caches": 1}


@cache
def kernels(target):
    return wt.compile(KERNELS, target)


def words(count):
    return np.zeros(count, np.uint32)


def profiled(name, *arguments, target="gfx942", grid=1, block=256, profile=True, **options):
    return kernels(target)[name].launch(*arguments, grid=grid, block=block, profile=profile, **options).profile


def copied(groups, **options):
    return profiled("copy", words(1024 * groups), words(1024 * groups), grid=groups, **options)


def traffic(profile, level):
    return next(each for each in profile.modelled.traffic if each.level == level)
