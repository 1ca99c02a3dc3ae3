package packed

// ArrayModality is a sensor's array: little-endian and row-major, with its dtype and shape in the channel's schema.
const ArrayModality = "x-awpedge.array"
