"""The files through which the front process and a worker share one job's folder."""

import signal

REQUEST, RESULT = "request.pickle", "result.pickle"
OUTPUT = "output.log"  # both streams
STACK = "stack.log"  # after a crash, or after SHOW_STACK
SHOW_STACK = signal.SIGUSR1
STEP = "step"  # what the job last said that it was doing
LOGS = "log"  # the folder for PyPTO's and CANN's own logs
GENERATED = "output"  # the folder for the sources and traces that PyPTO writes
