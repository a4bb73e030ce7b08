package cudaapi

// RacesWithSource reports whether o, which destroys something that was made from a
// graph, can crash the driver while onSource is in progress on that graph.
func (o Op) RacesWithSource(onSource Op) bool {
	return onSource == GraphDestroy || onSource == Instantiate && o == ExecDestroy
}
