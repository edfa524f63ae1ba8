"""The built-in hooks."""

from hdsa.hook import Hook as Hook
