"""Keeps a TaskManager that was told to listen on loopback from listening anywhere else."""


def confine_listeners() -> None:
    """Makes the JVM's wildcard address mean loopback. Call it inside a TaskManager.

    Beam, which runs vectorised functions, ignores `taskmanager.bind-host`: it opens six ports
    without credentials on the wildcard address, though only a local worker ever connects.
    """
    from pemja import findClass  # Exists only in a JVM.

    loopback = findClass("java.net.InetAddress").getLoopbackAddress()
    fields = findClass("org.apache.commons.lang3.reflect.FieldUtils")
    resolver = fields.readField(loopback, "impl", True)
    fields.writeField(resolver, "anyLocalAddress", loopback, True)
