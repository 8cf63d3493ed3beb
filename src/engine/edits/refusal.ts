/** The edit does not fit the run as it stands. The run is as it was. */
export class EditRefusal extends Error {
  override readonly name = "EditRefusal";
}
