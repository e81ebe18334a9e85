"""The starter town model's sizes, which one processor core can train in an hour."""

from gesso_backend.models.pyramid_diffusion.network import ScaleConfig
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling

PYRAMID = (
    ScaleConfig(cell=8, coarser_cell=0, window=48, widths=(48, 80, 112)),
    ScaleConfig(cell=2, coarser_cell=8, window=32, widths=(64, 96)),
    ScaleConfig(cell=1, coarser_cell=2, window=32, widths=(48,)),
)
SHARES = {8: 0.48, 2: 0.42, 1: 0.1}  # of the training time, by cell

# The baseline has about as many weights as the whole pyramid.
ONE_SCALE = (ScaleConfig(cell=1, coarser_cell=0, window=64, widths=(48, 80, 112, 128)),)
ONE_SCALE_SAMPLING = {1: MaskedSampling(steps=16, polishing_steps=2, temperature=0.92, remasking=0.25)}

CREDIT = (
    "Trained on data © OpenStreetMap contributors (ODbL 1.0), and on buildings adapted from Project PLATEAU, "
    "by Japan's Ministry of Land, Infrastructure, Transport and Tourism (CC BY 4.0)"
)
