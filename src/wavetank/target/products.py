"""The product that stands for each target when a program asks about its device."""

from wavetank.target.model import Product, Target


def product_for(target: Target) -> Product:
    return target.product
