"""For the benchmarks of what has to grow no faster than the fleet."""


def check_linear(seconds_per_host, small, large, bound):
    """Prints the figures, and returns the exit status."""
    few, many = seconds_per_host(small), seconds_per_host(large)
    print(f"{large} hosts: {many * large:.2f} s; for each host {many / few:.2f} times that of {small} (bound {bound})")
    return int(many / few > bound)
