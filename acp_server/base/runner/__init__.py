"""The small program that stands between the server and each command.

It runs as a process of its own, once per command, so it imports nothing of ours and as little as it can of the
standard library. It runs only what it is sent, and ends all of that when its line to the server closes.
"""
