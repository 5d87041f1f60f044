"""The largest jobs that Taskmill accepts, through `taskmill dev`. No time here is AWS's."""
