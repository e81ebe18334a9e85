"""Pictures of objects, as people bring them to make meshes from."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage


def _canvas(background):
    """Twice the size of the picture, whose edges are then smooth."""
    picture = Image.new("RGBA", (1024, 1024), background)
    return picture, ImageDraw.Draw(picture)


def _shaded(picture):
    """Darker towards its outline and to the right."""
    pixels = np.array(picture.reduce(2), float)
    depth = ndimage.distance_transform_edt(pixels[..., 3] > 128)
    pixels[..., :3] *= ((0.65 + 0.35 * np.tanh(depth / 8)) * np.linspace(1, 0.8, len(depth)))[..., None]
    return Image.fromarray(pixels.astype(np.uint8))


def kitchen_chair():
    """A cut-out from the front and a little above, with thin legs and a gap under its back."""
    picture, draw = _canvas((0, 0, 0, 0))
    wood, far_wood, cloth = (120, 72, 40), (80, 48, 28), (205, 195, 175)
    for x in (365, 659):
        draw.line((x, 110, x, 830), far_wood, 32)
    draw.rounded_rectangle((340, 90, 684, 440), 24, wood)
    draw.rounded_rectangle((385, 135, 639, 400), 16, cloth)
    for x in (310, 714):
        draw.line((x, 620, x, 950), wood, 40)
    draw.rectangle((290, 600, 734, 660), wood)
    draw.polygon((350, 490, 674, 490, 738, 575, 738, 610, 286, 610, 286, 575), cloth)
    draw.rectangle((286, 578, 738, 610), (175, 165, 148))
    return _shaded(picture)


def snowman():
    """A nearly white cut-out, with twigs for arms."""
    picture, draw = _canvas((0, 0, 0, 0))
    for x in (-1, 1):
        draw.line((512, 520, 512 + 300 * x, 400, 512 + 360 * x, 300), (70, 50, 30), 8)
        draw.line((512 + 300 * x, 400, 512 + 390 * x, 390), (70, 50, 30), 6)
    for y, radius in ((740, 210), (470, 150), (250, 105)):
        draw.circle((512, y), radius, (252, 252, 255))
    for centre in ((475, 230), (549, 230), (512, 440), (512, 510)):
        draw.circle(centre, 14, (20, 20, 20))
    return _shaded(picture)


def kettle():
    """Glossy and on flat grey, which shows through its handle. One highlight is nearly that grey."""
    picture, draw = _canvas((0, 0, 0, 0))
    enamel = (40, 110, 190)
    draw.ellipse((660, 380, 920, 680), outline=enamel, width=36)
    draw.polygon((330, 680, 190, 560, 100, 360, 160, 350, 330, 520), enamel)
    draw.ellipse((260, 330, 760, 800), enamel)
    draw.circle((510, 310), 36, (30, 30, 30))
    draw.ellipse((360, 430, 420, 540), (250, 250, 250))
    draw.ellipse((600, 450, 660, 560), (150, 150, 155))
    return Image.alpha_composite(Image.new("RGBA", (512, 512), (128, 128, 128)), _shaded(picture)).convert("RGB")


def sketch_of_a_fish():
    """Wobbly strokes on white, which cross and do not quite meet."""
    picture, draw = _canvas("white")
    random, along = np.random.default_rng(0), np.linspace(0, 1, 40)
    strokes = [np.c_[130 + 620 * along, 512 + side * (8 + 190 * np.sin(3 * along**0.8))] for side in (-1, 1)]
    corners = [(755, 480), (920, 340), (880, 512), (925, 690), (758, 548)], [(340, 335), (500, 190), (570, 372)]
    strokes += [ndimage.zoom(np.array(each, float), (8, 1), order=1) for each in corners]
    for stroke in strokes:
        draw.line((stroke + random.normal(0, 2, stroke.shape)).ravel().tolist(), "black", 11, "curve")
    draw.circle((250, 480), 18, outline="black", width=9)
    return picture.convert("RGB").filter(ImageFilter.GaussianBlur(1))


PICTURES = {f"{draw.__name__}.png": draw for draw in (kitchen_chair, snowman, kettle, sketch_of_a_fish)}
