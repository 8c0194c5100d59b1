# SPDX-License-Identifier: LGPL-2.1-or-later
"""draw_faces.py FILE.png: draws the scene of the README's picture.

In the README's line, write `filesrc location=FILE.png ! pngdec ! videoconvert ! imagefreeze
is-live=true` for the camera.
"""

import sys
from collections.abc import Sequence

import cv2
import numpy as np

Colour = Sequence[float]

WIDTH, HEIGHT = 640, 240
# x, y, half the face's width, and the BGR colours of skin, hair and shirt.
PEOPLE = ((125, 115, 46, (160, 195, 240), (40, 60, 100), (150, 100, 40)),
          (325, 125, 54, (115, 155, 205), (30, 30, 35), (70, 70, 190)),
          (520, 110, 42, (175, 205, 245), (50, 110, 170), (90, 140, 60)))


def draw(x: int, y: int, size: int, skin: Colour, hair: Colour, shirt: Colour) -> None:
    def oval(left: float, top: float, width: float, height: float, colour: Colour) -> None:
        cv2.ellipse(scene, (round(x + left * size), round(y + top * size)),
                    (round(width * size), round(height * size)), 0, 0, 360, colour, -1, cv2.LINE_AA)

    def shade(share: float) -> Colour:
        return [share * each for each in skin]

    oval(0, 3, 1.8, 1.7, shirt)
    oval(0, 1.2, 0.4, 0.5, shade(0.8))
    oval(0, -0.4, 1.12, 1.15, hair)
    oval(0, 0.1, 1, 1.25, skin)
    for side in -0.42, 0.42:
        oval(side, -0.2, 0.28, 0.17, shade(0.7))
        oval(side, -0.42, 0.26, 0.05, hair)
        oval(side, -0.18, 0.17, 0.08, (235, 235, 235))
        oval(side, -0.18, 0.09, 0.09, (30, 25, 20))
    oval(0, 0.35, 0.18, 0.07, shade(0.7))
    oval(0, 0.68, 0.36, 0.13, (70, 70, 150))
    oval(0, 0.58, 0.36, 0.07, skin)


if __name__ == "__main__":
    wall = np.linspace((215, 200, 180), (150, 135, 120), HEIGHT).astype(np.uint8)
    scene = wall[:, np.newaxis].repeat(WIDTH, axis=1)
    for person in PEOPLE:
        draw(*person)
    cv2.imwrite(sys.argv[1], scene)
