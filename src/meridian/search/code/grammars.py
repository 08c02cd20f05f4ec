"""What to find in each language's syntax tree.

A definition captures `@name` and, under its kind, the whole node; `@owner` is the type that a method names as its own.
A use is one capture: `@call`, `@inherit` or `@import`. Each pattern starts at the margin.
"""

from typing import NamedTuple


class Grammar(NamedTuple):
    """A tree-sitter language: its package, our patterns for it, and the package's function that returns it."""

    module: str
    query: str
    function: str = "language"


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(module (expression_statement (assignment left: (identifier) @name) @variable))
(call function: [(identifier) @call (attribute attribute: (_) @call)])
(decorator [(identifier) @call (attribute attribute: (_) @call)])
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @inherit))
(import_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
(import_from_statement module_name: (_) @import)
(import_from_statement name: [(dotted_name) @import (aliased_import name: (_) @import)])
"""

_ECMASCRIPT = """
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @class
(class name: (_) @name) @class
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)]) @function
(program (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(program (variable_declaration (variable_declarator name: (identifier) @name) @variable))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @variable))
(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression property: (_) @call)])
(import_statement source: (_) @import)
(export_statement source: (_) @import)
(import_specifier name: (_) @import)
(import_clause (identifier) @import)
(call_expression function: (identifier) @_loader arguments: (arguments (string) @import) (#eq? @_loader "require"))
"""

_JSX = """
(jsx_opening_element name: (identifier) @call (#match? @call "^[A-Z]"))
(jsx_self_closing_element name: (identifier) @call (#match? @call "^[A-Z]"))
"""

_JAVASCRIPT = f"""{_ECMASCRIPT}{_JSX}
(field_definition property: (_) @name value: (arrow_function)) @method
(class_heritage [(identifier) (member_expression)] @inherit)
"""

_TYPESCRIPT = f"""{_ECMASCRIPT}
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(internal_module name: (_) @name) @module
(function_signature name: (_) @name) @declaration
(method_signature name: (_) @name) @declaration
(abstract_method_signature name: (_) @name) @declaration
(public_field_definition name: (_) @name value: (arrow_function)) @method
(extends_clause value: (_) @inherit)
(extends_type_clause type: (_) @inherit)
(implements_clause (_) @inherit)
"""

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(method_elem name: (_) @name) @declaration
(source_file (const_declaration (const_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec name: (identifier) @name) @variable))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @name) @variable)))
(call_expression function: [(identifier) @call (selector_expression field: (_) @call)])
(composite_literal type: [(type_identifier) (qualified_type)] @call)
(field_declaration !name type: (_) @inherit)
(import_spec path: (_) @import)
"""

_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @declaration
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @trait
(type_item name: (_) @name) @type
(mod_item name: (_) @name body: (_)) @module
(impl_item type: (_) @name) @impl
(macro_definition name: (_) @name) @macro
(const_item name: (_) @name) @variable
(static_item name: (_) @name) @variable
(call_expression function: [(identifier) (field_expression) (scoped_identifier) (generic_function)] @call)
(macro_invocation macro: (_) @call)
(token_tree (identifier) @call . (token_tree "("))
(struct_expression name: (_) @call)
(impl_item trait: (_) @inherit)
(trait_item bounds: (trait_bounds (type_identifier) @inherit))
(use_declaration argument: [(identifier) (scoped_identifier)] @import)
(scoped_use_list path: (_) @import)
(use_list [(identifier) (scoped_identifier)] @import)
(use_as_clause path: (_) @import)
(mod_item name: (_) @import !body)
"""

_JAVA = """
(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(field_declaration (modifiers "static") declarator: (variable_declarator name: (_) @name)) @variable
(method_invocation name: (_) @call)
(method_reference "::" (identifier) @call)
(object_creation_expression type: (_) @call)
(superclass (_) @inherit)
(super_interfaces (type_list (_) @inherit))
(extends_interfaces (type_list (_) @inherit))
(import_declaration (scoped_identifier) @import)
"""

_C = """
(function_definition declarator: (_) @name) @function
(declaration declarator: [(function_declarator) (pointer_declarator (function_declarator))] @name) @declaration
(struct_specifier name: (_) @name body: (_)) @struct
(union_specifier name: (_) @name body: (_)) @struct
(enum_specifier name: (_) @name body: (_)) @enum
(type_definition declarator: (_) @name) @type
(preproc_function_def name: (_) @name) @macro
(preproc_def name: (_) @name value: (_)) @variable
(translation_unit (declaration declarator: (init_declarator) @name) @variable)
(call_expression function: [(identifier) (field_expression)] @call)
(preproc_include path: (_) @import)
"""

_CPP = f"""{_C}
(class_specifier name: (_) @name body: (_)) @class
(namespace_definition name: (_) @name) @module
(alias_declaration name: (_) @name) @type
(field_declaration declarator: (function_declarator) @name) @declaration
(call_expression function: [(qualified_identifier) (template_function)] @call)
(new_expression type: (_) @call)
(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @inherit)
"""

_RUBY = """
(method name: (_) @name) @function
(singleton_method name: (_) @name) @method
(class name: (_) @name) @class
(module name: (_) @name) @module
(assignment left: (constant) @name) @variable
(call method: (identifier) @call)
(body_statement (identifier) @call)
(call receiver: [(constant) (scope_resolution)] @call method: (identifier) @_new (#eq? @_new "new"))
(superclass [(constant) (scope_resolution)] @inherit)
(call method: (identifier) @_mixer arguments: (argument_list [(constant) (scope_resolution)] @inherit)
  (#any-of? @_mixer "include" "extend" "prepend"))
(call method: (identifier) @_loader arguments: (argument_list (string) @import)
  (#any-of? @_loader "require" "require_relative" "autoload"))
"""

_SUFFIXES = {
    "py pyi pyw": Grammar("tree_sitter_python", _PYTHON),
    "js jsx mjs cjs": Grammar("tree_sitter_javascript", _JAVASCRIPT),
    "ts mts cts": Grammar("tree_sitter_typescript", _TYPESCRIPT, "language_typescript"),
    "tsx": Grammar("tree_sitter_typescript", _TYPESCRIPT + _JSX, "language_tsx"),
    "go": Grammar("tree_sitter_go", _GO),
    "rs": Grammar("tree_sitter_rust", _RUST),
    "java": Grammar("tree_sitter_java", _JAVA),
    "c": Grammar("tree_sitter_c", _C),
    # A .h file may be in either language, and the grammar of C++ reads both.
    "h cc cpp cxx hh hpp hxx ipp": Grammar("tree_sitter_cpp", _CPP),
    "rb rake gemspec": Grammar("tree_sitter_ruby", _RUBY),
}
GRAMMARS = {suffix: grammar for suffixes, grammar in _SUFFIXES.items() for suffix in suffixes.split()}
