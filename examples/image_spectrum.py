"""An image as a signal on a grid, rebuilt from more and more of the grid's eigenvectors.

Run with `python examples/image_spectrum.py [PICTURE]`.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

import edgewise as ew

HEIGHT, WIDTH = 40, 50
COUNTS = (20, 50, 100, 200, 500, 1000, 2000)

photo = load_sample_image("flower.jpg").mean(axis=2)[10:410, 70:570]
image = photo.reshape(HEIGHT, 10, WIDTH, 10).mean(axis=(1, 3))
spectrum = ew.spectral.eigenpairs(ew.grid_graph(HEIGHT, WIDTH), HEIGHT * WIDTH)

pictures = {"The image": image}
for count in COUNTS:
    rebuilt = spectrum.truncate(image.ravel(), count).reshape(HEIGHT, WIDTH)
    pictures[f"{count:,} eigenvectors"] = rebuilt
    print(
        f"{count:5} eigenvectors: error "
        f"{np.linalg.norm(rebuilt - image) / np.linalg.norm(image):.3f}"
    )

figure = Figure((9, 4.2), layout="constrained")
for panel, (title, picture) in zip(figure.subplots(2, 4).flat, pictures.items(), strict=True):
    panel.imshow(picture, "gray", vmin=image.min(), vmax=image.max())
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "image_spectrum.png", dpi=90)
