"""Scripts that measure speed, safety on real packages, and toolchains."""
