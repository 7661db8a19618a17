# Generated loan applications with known relevant, redundant and useless columns.
name: demo
