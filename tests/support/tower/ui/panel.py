from bpy.types import Operator, Panel, PropertyGroup

from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.properties import OptionSettings
from tests.support.tower.feature import FEATURE


class GessoTowerSettings(OptionSettings, PropertyGroup):
    options = FEATURE.kind.options


class GESSO_OT_generate_tower(GenerateOperator, Operator):
    feature = FEATURE


class GESSO_PT_tower(FeaturePanel, Panel):
    bl_label, operator = "Tower", GESSO_OT_generate_tower
