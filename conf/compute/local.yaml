# Fits run side by side on this machine.
backend: local
