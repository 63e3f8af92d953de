"""The plain sRGB colours that the models share."""

BLACK, WHITE, IRON, STEEL, BRASS = "#26272b", "#f2efe6", "#474b52", "#aeb5bd", "#e0ad35"
RED, ORANGE, YELLOW, BLUE, PINK = "#c9352c", "#ee8422", "#f6cb3c", "#2f63b8", "#f0a0bc"
LEAF, PINE, BARK, GLASS, GLOW = "#58a044", "#2c6e44", "#6b4526", "#8fcbe8", "#ffe9a0"
