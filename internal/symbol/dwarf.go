package symbol

const maxInflated = 32 << 20

func dwarfFrames(f *elfFile, addresses []elfAddress) ([][]Frame, error) {
	return make([][]Frame, len(addresses)), nil
}
