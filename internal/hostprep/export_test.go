package hostprep

type Live = live
