package limits

// What is read of C, C++ and CUDA files. These keep time and memory linear in the input.
const (
	// NativeTokens is the most tokens in a file, once its tables of numbers are cut short. A larger file is refused by name.
	NativeTokens = 1 << 22
	// NativeElements is the most elements of an initializer whose value is kept. A longer one is data.
	NativeElements = 256
	// NativeDataRun is how many tokens of a table of numbers are kept: enough to see that it is too long.
	NativeDataRun = 4 * NativeElements
	// NativeNesting is how deep statements, expressions, declarations and macro arguments may nest, which bounds the stack.
	NativeNesting = 200
	// IncludeDepth is how deep #include may nest, since a header without a guard may include itself.
	IncludeDepth = 40
	// NativeLabels is the most labels and cases in one function. Each is a block around the code before it.
	NativeLabels = 1000
	// TemplateLookahead is how many tokens are searched for the end of a template's arguments, to tell them from a comparison.
	TemplateLookahead = 64
	// NativeCondition is how many bytes of a condition's text are kept for messages.
	NativeCondition = 60
	// Expansion, and ExpansionPerToken for each token of its source, is how many tokens macros and
	// repeated includes may add to a file. Macros can double their output at each level.
	Expansion         = 1 << 19
	ExpansionPerToken = 16
	// NativePlainNodes is the size of the largest function that is kept for its values alone.
	NativePlainNodes = 80
)
