"""What a long job tells its user. All of it goes to stderr."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

LOG_EVERY_S = 30


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def count_off(ending: Iterable[str], total: int) -> None:
    """Announces each run that ends. Runs differ too much in length to estimate the time left."""
    for count, name in enumerate(ending, start=1):
        say(f"{name} has ended: {count} of {total}")


def track[Item](items: Iterable[Item], title: str, total: int, done: int = 0) -> Iterator[Item]:
    """Yields `items` under a progress bar. A log file gets a line now and then instead."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(title), total=total, completed=done)
            for item in items:
                yield item
                bar.advance(task)
        return
    started = logged = time.monotonic()
    for count, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - logged >= LOG_EVERY_S:
            left = (now - started) / count * (total - done - count)
            say(f"{title}: {done + count:,} of {total:,}, {duration(left)} left")
            logged = now
