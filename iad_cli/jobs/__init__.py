"""The three kinds of job. The simulator and the server both drive them."""
