"""Which values share memory, what is written, and what backward needs."""
