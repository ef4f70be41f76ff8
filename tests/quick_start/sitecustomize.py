"""For the Pythons that tests start. Collections take a fifth of a short run that imports torch."""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
