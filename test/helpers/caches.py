"""Programs are written to the cache in the background."""

import threading


def wait_for_the_cache():
    for thread in threading.enumerate():
        if thread.name == "clave-cache":
            thread.join()
