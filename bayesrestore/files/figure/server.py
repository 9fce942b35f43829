"""The process behind `FigureWorker`: sheets come in on standard input, and PNGs go out."""

import atexit
import gc
import os
import queue
import signal
import sys
import threading

from bayesrestore.files.figure_worker import DRAWN, FAILED, receive, send


def serve() -> None:
    # Registered first, so it runs last: matplotlib tidies up, and the slow teardown is skipped.
    atexit.register(os._exit, 0)
    signal.signal(signal.SIGTERM, _leave)
    requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    gc.disable()  # imports make many objects and no garbage
    _warm_up()
    gc.freeze()
    gc.enable()
    while (request := requests.get()) is not None:
        send(sys.stdout.buffer, _answer(request))
    _leave()


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal would cut the tidying short
    sys.exit()


def _listen(requests: queue.SimpleQueue[bytes | None]) -> None:
    """The pipe closes however the parent ends, and that ends this process wherever it is."""
    while (request := receive(sys.stdin.buffer)) is not None:
        requests.put(request)
    requests.put(None)
    signal.raise_signal(signal.SIGTERM)


def _answer(request: bytes) -> bytes:
    try:
        from bayesrestore.files.figure.layout import draw_png
        from bayesrestore.files.figure.sheet import unpack

        return DRAWN + draw_png(unpack(request))
    except Exception as error:  # the parent reports it; the next figure may be fine
        return FAILED + ascii(error).encode()


def _warm_up() -> None:
    """Loads the libraries, the font and the colour maps while the parent is still sampling."""
    import matplotlib
    import numpy as np

    from bayesrestore.files.figure import layout
    from bayesrestore.files.figure.canvas import Box, Canvas

    # Hinting doubles the time that text takes, and does nothing for letters this large.
    matplotlib.rcParams["text.hinting"] = "no_hinting"
    canvas = Canvas(8, 8)
    canvas.text(0, 8, "0", layout.TEXT, 0.5)
    canvas.dots(np.zeros(1), np.zeros(1), "black", 1)
    for colormap in ("gray", "magma", "RdBu_r"):
        canvas.image(Box(1, 1, 3, 3), np.zeros((2, 2, 1)), colormap)
    canvas.png()
