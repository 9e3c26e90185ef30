package rundir

import "encoding/json"

// ReadJSON returns what a file holds.
func ReadJSON[T any](d Dir, file File) (value T, err error) {
	data, err := d.Read(file)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// WriteJSON replaces a file.
func WriteJSON[T any](d Dir, file File, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return d.Write(file, data)
}
