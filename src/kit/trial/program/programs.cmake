# What every trial program holds: main(), and the parts of the runtime that backends' files need.
set(support support/error.cpp support/text.cpp platform/environment.cpp platform/fallback.cpp
            platform/path_names.cpp platform/redirect.cpp platform/thread.cpp)
set(parts as_child conventions environment file host_state path redirect shared_library thread
          ${ANYDEV_TRIAL_PARTS})
foreach(source IN LISTS system_sources)
  cmake_path(GET source STEM part)
  if(part IN_LIST parts)
    list(APPEND support ${source})
  endif()
endforeach()
add_library(anydev_trial OBJECT EXCLUDE_FROM_ALL kit/trial/program/serve.cpp ${support})
target_link_libraries(anydev_trial PUBLIC anydev_internal)
target_compile_options(anydev_trial PUBLIC $<$<NOT:$<CONFIG:Debug>>:-Os> -ffunction-sections)
target_link_options(anydev_trial INTERFACE ${ANYDEV_TRIAL_LINK_OPTIONS})

# Builds the backend NAME's trial program from SOURCES and LIBRARIES, and defines
# `trial::Image NAME::trial_image()`, which the backend declares.
function(anydev_add_trial_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(program anydev_${name}_trial)
  add_executable(${program} ${arg_SOURCES})
  target_link_libraries(${program} PRIVATE anydev_trial ${arg_LIBRARIES})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  anydev_embed_file(anydev_${name} ${name}_trial_file $<TARGET_FILE:${program}>)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/trial_image.cpp)
  set(embed ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${CMAKE_COMMAND} -DBACKEND=${name} -DINPUT=$<TARGET_FILE:${program}> -DOUTPUT=${image}
            -P ${embed}
    DEPENDS ${program} ${embed}
    VERBATIM)
  target_sources(anydev_${name} PRIVATE ${image})
  set_source_files_properties(${image} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
