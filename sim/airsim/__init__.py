"""AirSim's RPC, as a client and as a server, and what an Unreal project needs from us."""
