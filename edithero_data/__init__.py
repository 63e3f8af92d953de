"""Load, rebuild and score the EditHero benchmark."""
