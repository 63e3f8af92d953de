from .cameras import Camera as Camera, Rig as Rig
from .images import over_white as over_white, thumbnail as thumbnail, to_png as to_png
from .masks import edit_masks as edit_masks, search_camera as search_camera
from .raster.renderer import Buffers as Buffers, buffers as buffers, slot_ids as slot_ids
from .renderers import RENDERERS as RENDERERS, Renderer as Renderer, get_renderer as get_renderer
from .series import Series as Series
