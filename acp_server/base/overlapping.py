"""Does the same work for many items without waiting for each in turn, so that their round trips overlap."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio
import anyio.lowlevel

Item = TypeVar("Item")
Result = TypeVar("Result")


async def overlapped(
    work: Callable[[Item], Awaitable[Result]], items: Iterable[Item], at_once: Callable[[], int]
) -> list[Result]:
    """The results, in the order of the items, which is also the order in which they begin.

    After an error nothing more begins. What has begun may be a write, so it runs to its end, and then the error of the
    earliest item is raised as it is. `at_once` is asked anew before each item.
    """
    waiting = list(items)
    if len(waiting) < 2:
        return [await work(item) for item in waiting]
    results, errors = dict[int, Result](), dict[int, Exception]()
    one_ended = anyio.Event()

    async def run(index: int) -> None:
        try:
            results[index] = await work(waiting[index])
        except Exception as error:
            errors[index] = error
        one_ended.set()

    async with anyio.create_task_group() as tasks:
        for begun in range(len(waiting)):
            while begun - len(results) >= at_once() and not errors:
                one_ended = anyio.Event()
                await one_ended.wait()
            if errors:
                break
            tasks.start_soon(run, begun)
            await anyio.lowlevel.checkpoint()  # so that answers and cancels are heard meanwhile
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(waiting))]
